import java.io.InputStream;
import java.util.function.IntUnaryOperator;

/** Loads, heats and drops a class without end, for a fifth of the time. */
public class Churn extends ClassLoader {
    public static class Work implements IntUnaryOperator {
        public int applyAsInt(int n) {
            int x = 1;
            for (int i = 0; i < n; i++) x = (x * 7 + i) % 1009;
            return x;
        }
    }

    public static void main(String[] arguments) throws Exception {
        byte[] bytes;
        try (InputStream in = Churn.class.getResourceAsStream("Churn$Work.class")) {
            bytes = in.readAllBytes();
        }
        for (int turn = 1; ; turn++) {
            for (long start = System.nanoTime(); System.nanoTime() - start < 15e6; ) {
                Class<?> made = new Churn().defineClass(null, bytes, 0, bytes.length);
                IntUnaryOperator work = (IntUnaryOperator) made.getConstructor().newInstance();
                for (int i = 0; i < 20; i++) work.applyAsInt(20000);
            }
            if (turn % 50 == 0) System.gc();
            Thread.sleep(80);
        }
    }
}
