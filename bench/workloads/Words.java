import java.util.*;

/** Sorts and counts words: the JVM's start-up, its interpreter, and then both of its compilers. */
public class Words {
    public static void main(String[] arguments) {
        Random random = new Random(1);
        Map<String, Integer> counts = new HashMap<>();
        for (int round = 0; round < Integer.parseInt(arguments[0]); round++) {
            List<String> words = new ArrayList<>();
            for (int i = 0; i < 2000; i++)
                words.add(Integer.toString(random.nextInt(50000), 36));
            Collections.sort(words);
            words.forEach(word -> counts.merge(word, 1, Integer::sum));
        }
        System.out.println(counts.size());
    }
}
