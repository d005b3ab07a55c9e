<?php
function churn($n) {
    for ($h = 1; $n > 0; $n--) $h = ($h * 31 + $n) & 65535;
    return $h;
}
echo churn(200000000), implode(scandir('.')), "\n";
exit(7);
