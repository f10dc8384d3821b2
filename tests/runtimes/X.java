public class X {
    static int hot(int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) sum = (sum * 31 + i) % 1009; // the hot line
        return sum;
    }

    public static void main(String[] words) {
        int total = 0;
        for (int i = 0; i < 100; i++) total += hot(1000000);
        System.out.println(total);
        System.exit(3);
    }
}
