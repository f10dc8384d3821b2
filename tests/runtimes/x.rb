def hot(n)
  sum = 0
  i = 0
  while i < n
    sum = (sum * 31 + i) % 1009
    i += 1
  end
  sum
end

def caller_of_hot
  total = 0
  800.times { total += hot(20_000) }
  total
end

puts caller_of_hot
exit 3
