local function closures(count)
    local total = 0
    for i = 1, count do
        local get = function() return i end -- NYI
        total = total + get()
    end
    return total
end

print(closures(3000000))
