/** Sums positive numbers until a line of input comes, and then a negative one. Ends with its input. */
public class Deopt {
    static int größe𠮷(int x) {
        if (x < 0) // unstable_if
            return -x;
        return x * 3;
    }

    static int sum(int from) {
        int total = 0;
        for (int i = from; i < from + 1000; i++)
            total += größe𠮷(i);
        return total;
    }

    public static void main(String[] arguments) throws Exception {
        while (System.in.available() == 0) {
            for (int i = 0; i < 20; i++)
                sum(i);
            Thread.sleep(5);
        }
        System.out.println(sum(-1));
        while (System.in.read() >= 0)
            continue;
    }
}
