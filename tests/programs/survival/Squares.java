// See squares.c. Here threads reach safepoints and null checks by faulting.
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.util.concurrent.locks.LockSupport;

public class Squares {
    static volatile long[] garbage;

    static void churn() {
        for (;; LockSupport.parkNanos(1000000)) {
            long[] numbers = garbage = new long[100000];
            long sum = 0;
            for (int i = 0; i < numbers.length; i++)
                sum += numbers[i] += i;
            if (sum != 4999950000L)
                Runtime.getRuntime().halt(1);
        }
    }

    public static void main(String[] arguments) throws Exception {
        for (int i = 0; i < 2; i++) {
            Thread thread = new Thread(Squares::churn);
            thread.setDaemon(true);
            thread.start();
        }
        BufferedReader input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null;)
            System.out.println(Long.parseLong(line) * Long.parseLong(line));
    }
}
