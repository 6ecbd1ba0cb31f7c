#error "redlatch::core must not include hiredis"
