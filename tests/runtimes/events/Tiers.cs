using System;
using System.Runtime.CompilerServices;

static class Tiers
{
    [MethodImpl(MethodImplOptions.NoInlining)]
    static int Scale(int x) => x * 3; // moves up

    // Prints, and then works until its input is closed.
    static void Main()
    {
        var input = System.Threading.Tasks.Task.Run(Console.In.ReadToEnd);
        Console.WriteLine(Scale(14));
        while (!input.Wait(5))
            for (int i = 0; i < 100000; i++)
                Scale(i);
    }
}
