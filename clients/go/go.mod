module scoregate

go 1.19
