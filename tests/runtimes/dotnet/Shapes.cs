// Shapes of program whose true profile is known. Each leaf's time is on the line that names it.
// Calls are kept because the runtime does not say what it inlined; all else is at its defaults.
using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Linq;
using System.Reflection.Emit;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Threading;
using System.Threading.Tasks;
using static System.Runtime.CompilerServices.MethodImplOptions;

interface IStep { int Step(int x); }
class Up : IStep { [MethodImpl(NoInlining)] public int Step(int x) => x + 1; }
class Down : IStep { [MethodImpl(NoInlining)] public int Step(int x) => x - 1; }

class Box<T> {
    [MethodImpl(NoInlining)]
    public static int Generic<U>(T first, List<U> second, int[,] third, int x) {
        for (int i = 0; i < Shapes.N; i++) x = (x * 7 + i) % 1009; // Generic
        return x;
    }
}

static class Shapes {
    public const int N = 200000;
    static int sink, milliseconds = 200;

    [DllImport("libc")] static extern long clock();
    [DllImport("libc")] static extern unsafe void qsort(
        int* items, nint count, nint size, delegate* unmanaged<int*, int*, int> compare);

    // By CPU time, so that a busy machine gives as many samples.
    [MethodImpl(NoInlining)]
    static void Repeat(Action action, int times = 1) {
        for (long end = clock() + 1000 * times * milliseconds; clock() < end;) action();
    }

    [MethodImpl(NoInlining)]
    static void Closure() {
        int x = sink;
        Repeat([MethodImpl(NoInlining)] () => {
            for (int i = 0; i < N; i++) x = (x * 7 + i) % 1009; // <Closure>
        });
    }

    [MethodImpl(NoInlining)]
    static bool Callback(int x) {
        for (int i = 0; i < N; i++) x = (x * 7 + i) % 1009; // Callback
        return x > 500;
    }

    [MethodImpl(NoInlining)]
    static void Query() => sink += Enumerable.Range(0, 4).Where(Callback).Count();

    [MethodImpl(NoInlining)]
    static int Bottom(int x) {
        for (int i = 0; i < N; i++) x = (x * 7 + i) % 1009; // Bottom
        return x;
    }

    [MethodImpl(NoInlining)]
    static int Recurse(int depth) => 1 + (depth == 1 ? Bottom(sink) : Recurse(depth - 1));

    [MethodImpl(NoInlining)]
    static void OnThread() {
        for (int i = 0; i < N; i++) sink = (sink * 7 + i) % 1009; // OnThread
    }

    [MethodImpl(NoInlining)]
    static async Task Async(int x) {
        await Task.Yield();
        for (int i = 0; i < 20 * N; i++) x = (x * 7 + i) % 1009; // <Async>
        sink = x;
    }

    [MethodImpl(NoInlining)]
    static void Catch(int x) {
        try {
            throw new InvalidOperationException();
        } catch (InvalidOperationException) {
            for (int i = 0; i < 5 * N; i++) x = (x * 7 + i) % 1009; // Catch
        }
        sink = x;
    }

    [MethodImpl(NoInlining)]
    static void Finally(int x) {
        try {
            sink++;
        } finally {
            for (int i = 0; i < N; i++) x = (x * 7 + i) % 1009; // Finally
        }
        sink = x;
    }

    [MethodImpl(NoInlining)]
    static void Größe名前() {
        for (int i = 0; i < N; i++) sink = (sink * 7 + i) % 1009; // Größe名前
    }

    // Called once, so it is replaced while it runs.
    [MethodImpl(NoInlining)]
    static void Replaced(int x) {
        for (int i = 0; i < 100 * N; i++) x = (x * 7 + i) % 1009; // Replaced
        sink = x;
    }

    [MethodImpl(NoInlining)]
    static void Fill(Span<int> items, int x) {
        for (int i = 0; i < N; i++) items[0] = x = (x * 7 + i) % 1009; // Fill
    }

    [MethodImpl(NoInlining)]
    static void OnStack(int count) => Fill(stackalloc int[count], sink);

    [UnmanagedCallersOnly]
    static unsafe int Compare(int* left, int* right) {
        int x = *left;
        for (int i = 0; i < N; i++) x = (x * 7 + i) % 1009; // Compare
        return x - *right;
    }

    [MethodImpl(NoInlining)]
    static unsafe void Native() {
        int* items = stackalloc int[] {1, 2, 3};
        qsort(items, 3, sizeof(int), &Compare);
    }

    // Nearly all the time of these is in prologues, epilogues, tail calls and stubs.
    [MethodImpl(NoInlining)] static int Tail(IStep step, int x) => step.Step(x);
    [MethodImpl(NoInlining)] static int Frameless(IStep step, int x) => Tail(step, x) + 1;
    [MethodImpl(NoInlining)]
    static int Pushing(IStep a, IStep b, int x, int y) => Frameless(a, x) + Frameless(b, y) + x * y;

    [MethodImpl(NoInlining)]
    static void Tiny() {
        IStep up = new Up(), down = new Down();
        for (int i = 0; i < 10000; i++) sink += Pushing(up, down, i, sink);
    }

    [MethodImpl(NoInlining)]
    static void All() {
        Repeat(Tiny);
        Closure();
        Repeat(Query);
        Repeat(() => Recurse(30));
        var thread = new Thread(() => Repeat(OnThread));
        thread.Start();
        thread.Join();
        Repeat(() => Async(sink).Wait());
        Repeat(() => Catch(sink));
        Repeat(() => Finally(sink));
        Repeat(() => Box<string>.Generic<long>("", null, null, sink));
        Repeat(Größe名前);
        Replaced(sink);
        Repeat(() => OnStack(100 + sink % 2));
        Repeat(Native);
        Repeat(Tiny, 4);
    }

    static Func<int, int> Make(string name, int turns) {
        var method = new DynamicMethod(name, typeof(int), [typeof(int)]);
        ILGenerator il = method.GetILGenerator();
        Label top = il.DefineLabel();
        il.MarkLabel(top);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ldc_I4_1);
        il.Emit(OpCodes.Add);
        il.Emit(OpCodes.Dup);
        il.Emit(OpCodes.Starg_S, (byte)0);
        il.Emit(OpCodes.Ldc_I4, turns);
        il.Emit(OpCodes.Blt, top);
        il.Emit(OpCodes.Ldarg_0);
        il.Emit(OpCodes.Ret);
        return method.CreateDelegate<Func<int, int>>();
    }

    [MethodImpl(NoInlining)] static void Call0(Func<int, int> code) => sink += code(0);
    [MethodImpl(NoInlining)] static void Call1(Func<int, int> code) => sink += code(0);
    [MethodImpl(NoInlining)] static void Call2(Func<int, int> code) => sink += code(0);
    [MethodImpl(NoInlining)] static void Call3(Func<int, int> code) => sink += code(0);
    [MethodImpl(NoInlining)] static void Call4(Func<int, int> code) => sink += code(0);

    // The number of a method tells which caller it must have.
    static void Churn(int count, int turns, int period) {
        Action<Func<int, int>>[] callers = [Call0, Call1, Call2, Call3, Call4];
        for (int number = 0; number < count; number++) {
            callers[number % 5](Make("made" + number, turns));
            if (number % period == 0) {
                GC.Collect();
                GC.WaitForPendingFinalizers();
            }
        }
    }

    // Prints the line that the runtime itself finds for its precompiled caller.
    static IEnumerable<decimal> Slow() {
        Console.WriteLine(new StackFrame(1, true).GetFileLineNumber());
        Repeat(OnThread);
        yield return 1;
    }

    static void Main(string[] words) {
        if (words[0] == "all") {
            milliseconds = int.Parse(words[1]);
            All();
        } else if (words[0] == "once") {
            Repeat(OnThread);
        } else if (words[0] == "precompiled") {
            new AssemblyLoadContext("copy").LoadFromAssemblyPath(words[1])
                .GetType("System.Linq.Enumerable").GetMethod("Max", [typeof(IEnumerable<decimal>)])
                .Invoke(null, [Slow()]);
        } else {
            Console.WriteLine("ready");
            while (words[0] == "forever") Recurse(30);
            while (words.Length > 4 && !System.IO.File.Exists(words[4])) Recurse(30);
            Churn(int.Parse(words[1]), int.Parse(words[2]), int.Parse(words[3]));
        }
    }
}
