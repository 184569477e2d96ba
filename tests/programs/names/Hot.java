public class Hot {
    static long leaf(int rounds) {
        long value = 1;
        for (int i = 0; i < rounds; i++)
            value = (value * 31 + i) % 1000003;
        return value;
    }

    static long caller() {
        long total = 0;
        for (int i = 0; i < 30000; i++)
            total += leaf(4000);
        return total;
    }

    public static void main(String[] arguments) {
        System.out.println(caller());
    }
}
