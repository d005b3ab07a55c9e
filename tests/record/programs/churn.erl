-module(churn).
-mode(compile).
churn(0, H) -> H;
churn(N, H) -> churn(N - 1, (H * 31 + N) band 65535).
main(_) -> io:format("~p ~p~n", [churn(200000000, 1), file:list_dir(".")]), halt(7).
