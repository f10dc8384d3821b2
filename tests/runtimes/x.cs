using System.Runtime.CompilerServices;

static class X {
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int hot(int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) sum = (sum * 31 + i) % 1009;
        return sum;
    }

    [MethodImpl(MethodImplOptions.NoInlining)]
    static int caller() {
        int total = 0;
        for (int i = 0; i < 30; i++) total += hot(2000000);
        return total;
    }

    static int Main() {
        System.Console.WriteLine(caller());
        return 3;
    }
}
