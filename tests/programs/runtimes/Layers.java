import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.Map;
import java.util.Random;
import java.util.TreeMap;

/** Layers MILLISECONDS LIBRARY: for so much CPU time, calls C, which calls Java again. */
public class Layers {
    static long sink;

    static native void inC();

    static int fibonacci(int n) {
        return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
    }

    static void calledBack() {
        sink += fibonacci(22);
    }

    static void tally(Random random) {
        Map<Integer, Integer> counts = new TreeMap<>();
        for (int i = 0; i < 2000; i++)
            counts.merge(random.nextInt(500), 1, Integer::sum);
        sink += counts.size();
    }

    public static void main(String[] arguments) {
        System.load(arguments[1]);
        System.out.println("ready");
        Random random = new Random(1);
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        while (clock.getCurrentThreadCpuTime() < Long.parseLong(arguments[0]) * 1_000_000) {
            inC();
            tally(random);
        }
    }
}
