import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;

/** Reaches one hot loop in several ways, each on a thread of its own. */
public class Shapes {
    static volatile int sink;
    static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();

    static int spin(int n) {
        int x = n;
        for (int i = 0; i < 20000; i++) x = (x * 7 + i) % 1009; // looping
        return x;
    }

    static int lambda(int n) {
        IntUnaryOperator step = x -> spin(x) + n;
        return step.applyAsInt(n); // applying
    }

    static int stream(int n) {
        return IntStream.range(0, 3).map(Shapes::spin).sum();
    }

    static int recurse(int depth) {
        return depth == 0 ? spin(sink) : recurse(depth - 1) + 1;
    }

    static int raise(int n) {
        throw new IllegalStateException();
    }

    static int handle(int n) {
        try {
            return raise(n);
        } catch (IllegalStateException expected) {
            return spin(n); // handling
        }
    }

    static int größe𠮷(long[][] a, java.util.Map.Entry<?, ?> b, boolean c) {
        return spin(sink);
    }

    static native int descend(int n);

    static int ascend(int n) {
        return spin(n);
    }

    static final int[] from = new int[20000], to = new int[20000];

    static int copy(int n) {
        for (int i = 0; i < 20; i++) System.arraycopy(from, 0, to, i, from.length - i);
        return n;
    }

    /** Nearly all of its time goes to entering and leaving methods. */
    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static void repeat(IntUnaryOperator work) {
        while (threads.getCurrentThreadCpuTime() < 120_000_000)
            for (int i = 0; i < 20; i++) sink = work.applyAsInt(i);
    }

    static void run(String shape, IntUnaryOperator work) throws InterruptedException {
        Thread thread = new Thread(() -> repeat(work), "the thread that runs " + shape);
        thread.start();
        thread.join();
    }

    public static void main(String[] words) throws InterruptedException {
        System.load(words[0]);
        run("lambda", Shapes::lambda);
        run("stream", Shapes::stream);
        run("recursion", n -> recurse(40));
        run("exception", Shapes::handle);
        run("größe𠮷", n -> größe𠮷(null, null, true));
        run("native", Shapes::descend);
        run("copy", Shapes::copy);
        run("calls", n -> fibonacci(20));
        Thread.sleep(200); // code that is first met as the JVM ends cannot be read
        System.out.println("done");
    }
}
