import java.security.MessageDigest;
import java.util.Arrays;

/** Strings MILLISECONDS: runs the JVM's hand-written code for strings and digests, which moves the
 * stack pointer and computes in the frame pointer's register. */
public class Strings {
    static final String[] WORDS = new String[1000];

    static int compare() {
        int sum = 0;
        for (int i = 1; i < WORDS.length; i++)
            sum += WORDS[i].compareTo(WORDS[i - 1]);
        return sum;
    }

    static int search() {
        int sum = 0;
        for (int i = 1; i < WORDS.length; i++)
            sum += WORDS[i].indexOf(WORDS[i - 1]) + WORDS[i].indexOf("word 7");
        return sum;
    }

    static int digest() throws Exception {
        return MessageDigest.getInstance("SHA-512").digest(new byte[4096])[0];
    }

    public static void main(String[] arguments) throws Exception {
        Arrays.setAll(WORDS, i -> "a word " + i * 7919 % 2003);
        long end = System.nanoTime() + Long.parseLong(arguments[0]) * 1_000_000;
        int sum = 0;
        while (System.nanoTime() < end)
            sum += compare() + search() + digest();
        System.out.println(sum);
    }
}
