import java.util.*;

/** Three threads that each do another kind of work, and make garbage. */
public class Threads {
    static volatile long sink;

    static long fib(int n) {
        if (n < 2) return n;
        return fib(n - 1) + fib(n - 2);
    }

    static void sort(Random random) {
        List<Integer> numbers = new ArrayList<>();
        for (int i = 0; i < 20000; i++) numbers.add(random.nextInt());
        Collections.sort(numbers);
        sink += numbers.get(0);
    }

    static void count(Random random) {
        Map<String, Integer> words = new HashMap<>();
        for (int i = 0; i < 20000; i++) words.merge("word" + random.nextInt(5000), 1, Integer::sum);
        sink += words.size();
    }

    static void start(String name, int rounds, Runnable work) {
        new Thread(() -> {
            for (int i = 0; i < rounds; i++) work.run();
        }, name).start();
    }

    public static void main(String[] words) {
        int rounds = Integer.parseInt(words[0]);
        start("recursing", rounds, () -> sink += fib(30));
        start("sorting", rounds, () -> sort(new Random(1)));
        start("counting", rounds, () -> count(new Random(2)));
    }
}
