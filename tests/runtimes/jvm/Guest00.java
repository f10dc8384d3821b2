/** The class that Unloading copies. */
public class Guest00 implements Runnable {
    public void run() {
        int x = Unloading.sink;
        for (int i = 0; i < 20000; i++) x = (x * 7 + i) % 1009;
        Unloading.sink = x;
    }
}
