using System.Runtime.CompilerServices;

class Program {
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int churn(int h) {
        for (int i = 0; i < 100000; i++) h = h * h + i;
        return h;
    }

    static int Main() {
        int sum = 0;
        for (int i = 0; i < 3000; i++) sum ^= churn(i);
        System.Console.WriteLine(sum + " " + System.IO.Directory.GetFileSystemEntries(".").Length);
        return 7;
    }
}
