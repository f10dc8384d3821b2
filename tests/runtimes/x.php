<?php
function hot($n) {
    $sum = 0;
    for ($i = 0; $i < $n; $i++) $sum = ($sum * 31 + $i) % 1009;
    return $sum;
}

echo hot(50000000), "\n";
exit(3);
