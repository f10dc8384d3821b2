@noinline function hot(n)
    total = 0
    for i in 1:n total = (total * 31 + i) % 1009 end # the hot line
    total
end

@noinline caller(n) = hot(n) + 1

println(caller(150000000))
exit(3)
