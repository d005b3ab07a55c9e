def churn(n)
  h = 1
  h = (h * 31 + n) & 65535 while (n -= 1) > 0
  h
end
puts (1..4000).sum { churn(10000) }, Dir.children('.').sort
exit 7
