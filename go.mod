module github.com/sinter/sinter

go 1.26
