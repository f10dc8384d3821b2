/** Says "ok" once it is warm, and goes on for good. */
public class Server {
    static volatile int sink;

    static int spin(int n) {
        int x = n;
        for (int i = 0; i < 1000; i++) x = (x * 7 + i) % 1009; // looping
        return x;
    }

    static void serve() {
        for (int i = 0; i < 100; i++) sink = spin(sink); // calling
    }

    public static void main(String[] words) {
        new Thread(() -> {
            for (int i = 0; i < 400; i++) serve();
            System.out.println("ok");
            for (;;) serve();
        }, "a server with a long name").start();
    }
}
