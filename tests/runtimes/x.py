def hot(n: int) -> int:
    total = 0
    for i in range(n):
        total = (total * 31 + i) % 1009
    return total


def caller() -> int:
    return hot(4000000) + 1


print(caller())
raise SystemExit(3)
