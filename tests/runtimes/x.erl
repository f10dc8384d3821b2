-module(x).
-export([main/0]).

% Each turn makes its frame anew, and a sample in between has no caller, so the turns are long.
-define(MIX(X), (((X) * 31 + 7) rem 1009)).

hot(0, Sum) -> Sum;
hot(N, Sum) -> hot(N - 1, ?MIX(?MIX(?MIX(?MIX(?MIX(?MIX(Sum + N))))))). % the hot line

caller() -> hot(10000000, 0) + 1.

main() ->
    io:format("~p~n", [caller()]),
    halt(3).
