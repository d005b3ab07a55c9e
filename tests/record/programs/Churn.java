class Churn {
    static int step(int h, int i) {
        return h * h + i;
    }

    static int churn(int h) {
        for (int i = 0; i < 2000; i++) h = step(h, i);
        return h;
    }

    public static void main(String[] arguments) {
        int sum = 0;
        for (int i = 0; i < 250000; i++) sum ^= churn(i);
        System.out.println(sum + " " + new java.io.File(".").list().length);
        System.exit(7);
    }
}
