-module(x).
-export([main/0]).

hot(0, Sum) -> Sum;
hot(N, Sum) -> hot(N - 1, (Sum * 31 + N) rem 1009). % the hot line

caller() -> hot(50000000, 0) + 1.

main() ->
    io:format("~p~n", [caller()]),
    halt(3).
