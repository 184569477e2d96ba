// See squares.c. Here the garbage collector and the scheduler's signals are at work.
package main

import (
	"fmt"
	"time"
)

func churn() {
	for {
		numbers := map[int]*int{}
		for i := 1; i <= 5000; i++ {
			number := i
			numbers[i] = &number
		}
		sum := 0
		for _, number := range numbers {
			sum += *number
		}
		if sum != 12502500 {
			panic(sum)
		}
		time.Sleep(2 * time.Millisecond)
	}
}

func main() {
	go churn()
	go churn()
	for number := 0; ; fmt.Println(number * number) {
		if _, err := fmt.Scan(&number); err != nil {
			return
		}
	}
}
