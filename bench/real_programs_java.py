"""A real Java program for the benchmarks: javac, at work on generated sources."""

import shutil
from pathlib import Path
from string import Template

CLASSES = 12

# Generics, lambdas, overloads and inner classes, which keep all of javac's phases busy.
SOURCE = Template("""\
package shop;

import java.util.*;
import java.util.function.*;
import java.util.stream.*;

public class Stock$n<K extends Comparable<K>> implements Iterable<Map.Entry<K, Long>> {
    enum State { OPEN, HELD, SOLD }

    static final class Item<T> {
        final T key;
        final long price;
        State state = State.OPEN;

        Item(T key, long price) { this.key = key; this.price = price; }
        T key() { return key; }
        @Override public String toString() { return key + " at " + price + " is " + state; }
    }

    private final List<Item<K>> items = new ArrayList<>();

    public Map<K, Long> totals(Predicate<? super K> wanted) {
        return items.stream().filter(item -> wanted.test(item.key) && item.price > $n)
            .collect(Collectors.groupingBy(Item::key, TreeMap::new,
                                           Collectors.summingLong(item -> item.price)));
    }

    public List<String> cheapest(int count) {
        return items.stream().sorted(Comparator.<Item<K>>comparingLong(item -> item.price)
            .thenComparing(Item::key)).limit(count).map(String::valueOf)
            .collect(Collectors.toList());
    }

    public long settle(Stock$other<K> other) {
        long sum = 0;
        for (Item<K> item : items) {
            switch (item.state) {
            case OPEN: sum += other.totals(key -> key.compareTo(item.key) < 0).size(); break;
            case HELD: item.state = State.SOLD; continue;
            default:
                try {
                    sum = Math.addExact(sum, item.price * $n);
                } catch (ArithmeticException error) {
                    throw new IllegalStateException("too much: " + item, error);
                } finally {
                    item.state = State.OPEN;
                }
            }
        }
        return sum;
    }

    @Override public Iterator<Map.Entry<K, Long>> iterator() {
        Iterator<Item<K>> inner = items.iterator();
        return new Iterator<Map.Entry<K, Long>>() {
            public boolean hasNext() { return inner.hasNext(); }
            public Map.Entry<K, Long> next() {
                Item<K> item = inner.next();
                return new AbstractMap.SimpleEntry<>(item.key, item.price);
            }
        };
    }
}
""")


def javac_command(folder: Path) -> list[str] | None:
    """Writes a few seconds of work for javac into the folder. None if there is no javac."""
    javac = shutil.which("javac")
    if not javac:
        return None
    (folder / "shop").mkdir(exist_ok=True)
    (folder / "classes").mkdir(exist_ok=True)
    sources = [folder / f"shop/Stock{n}.java" for n in range(CLASSES)]
    for n, source in enumerate(sources):
        source.write_text(SOURCE.substitute(n=n, other=(n * 7 + 1) % CLASSES), encoding="utf-8")
    return [javac, "-d", str(folder / "classes"), *map(str, sources)]


def jfr_command(command: list[str], rate: int) -> list[str]:
    """The same command under the JDK's Flight Recorder, which writes javac.jfr. Needs JDK 17."""
    period = f"jdk.ExecutionSample#period={max(1, round(1000 / rate))}ms"
    options = f"filename=javac.jfr,settings=none,+jdk.ExecutionSample#enabled=true,+{period}"
    return [command[0], f"-J-XX:StartFlightRecording={options}", *command[1:]]
