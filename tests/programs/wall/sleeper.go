package main

import (
	"fmt"
	"syscall"
)

//go:noinline
func awaitInput() {
	syscall.Read(0, make([]byte, 1))
}

func main() {
	fmt.Println("ready")
	awaitInput()
}
