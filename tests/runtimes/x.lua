local function hot(n)
    local sum = 0
    for i = 1, n do sum = (sum * 31 + i) % 1009 end -- the hot line
    return sum
end

print(hot(2e7))
os.exit(3)
