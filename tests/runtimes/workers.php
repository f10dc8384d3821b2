<?php
// Workers in turn, as in php-fpm. They share one JIT buffer, so only the first compiles hot().
function hot($n) {
    $sum = 0;
    for ($i = 0; $i < $n; $i++) $sum = ($sum * 31 + $i) % 1009;
    return $sum;
}

for ($worker = 0; $worker < 3; $worker++) {
    if (pcntl_fork() == 0) {
        hot(10000000);
        exit;
    }
    pcntl_wait($status);
}
