@noinline function churn(h)
    for i in 1:100000
        h = h * h + i
    end
    h
end
println(sum(churn, 1:4000), readdir())
exit(7)
