/** Waits for a byte of input at its end, since lines are read from the running JVM. */
public class Deopt {
    static int scale(int x) {
        if (x < 0) // unstable_if
            return -x;
        return x * 3;
    }

    static int sum(int from) {
        int total = 0;
        for (int i = from; i < from + 20; i++)
            total += scale(i);
        return total;
    }

    public static void main(String[] arguments) throws Exception {
        for (int round = 0; round < 40; round++) {
            for (int i = 0; i < 100000; i++)
                sum(i & 1023);
            Thread.sleep(20);
        }
        System.out.println(sum(-1));
        System.in.read();
    }
}
