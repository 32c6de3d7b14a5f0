<?php

error_reporting(E_ALL);
set_error_handler(fn ($level, $message) => error_reporting() & $level ? throw new Error($message) : true);

$results = [];
foreach (json_decode(file_get_contents("php://stdin"), true) as $case) {
    require_once __DIR__ . "/snippet_{$case['contract']}.php";
    $verify = "snippet_{$case['contract']}\\verify_webhook";
    try {
        $results[] = $verify($case["headers"], base64_decode($case["body"]), ...$case["arguments"]);
    } catch (Exception) {
        $results[] = null;
    }
}
echo json_encode($results);
