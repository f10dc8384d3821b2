import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;

/** Runs copies of one class that differ only in name, so that each takes the last one's memory. */
public class Unloading {
    public static volatile int sink;
    static final ThreadMXBean threads = ManagementFactory.getThreadMXBean();

    static class Loader extends ClassLoader {
        Runnable make(String image, int number) throws Exception {
            byte[] bytes = image.replace("Guest00", "Guest" + number)
                .getBytes(StandardCharsets.ISO_8859_1);
            return (Runnable) defineClass(null, bytes, 0, bytes.length)
                .getConstructor().newInstance();
        }
    }

    static void repeat(Runnable guest) {
        long end = threads.getCurrentThreadCpuTime() + 40_000_000;
        while (threads.getCurrentThreadCpuTime() < end) guest.run();
    }

    static void host0(Runnable guest) { repeat(guest); }
    static void host1(Runnable guest) { repeat(guest); }
    static void host2(Runnable guest) { repeat(guest); }

    static void visit(String image, int number) throws Exception {
        Runnable guest = new Loader().make(image, number);
        if (number % 3 == 0) host0(guest);
        else if (number % 3 == 1) host1(guest);
        else host2(guest);
    }

    public static void main(String[] words) throws Exception {
        String image =
            new String(Files.readAllBytes(Paths.get(words[0])), StandardCharsets.ISO_8859_1);
        for (int number = 10; number < 26; number++) {
            visit(image, number);
            System.gc();
        }
        System.out.println(ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
