// Writes each of Go's profiles in its text form, to NAME.txt.
package main

import (
	"os"
	"runtime"
	"runtime/pprof"
	"sync"
	"time"
)

var kept [][]byte

//go:noinline
func allocate(size int) []byte { return make([]byte, size) }

//go:noinline
func contend(lock *sync.Mutex, group *sync.WaitGroup) {
	lock.Lock()
	time.Sleep(2 * time.Millisecond)
	lock.Unlock()
	group.Done()
}

func main() {
	runtime.MemProfileRate = 4096
	// Each processor has drawn the distance to its first sample at the old rate. Keep one, and use
	// that distance up.
	runtime.GOMAXPROCS(1)
	kept = append(kept, make([]byte, 64<<20))
	runtime.SetBlockProfileRate(1)
	runtime.SetMutexProfileFraction(1)
	for i := 0; i < 2000; i++ {
		kept = append(kept, allocate(1000))
		allocate(3000)
	}
	var lock sync.Mutex
	var group sync.WaitGroup
	for i := 0; i < 5; i++ {
		group.Add(1)
		go contend(&lock, &group)
		go func() { select {} }()
	}
	group.Wait()
	runtime.GC()
	for _, name := range []string{"heap", "goroutine", "block", "mutex"} {
		file, err := os.Create(name + ".txt")
		if err != nil || pprof.Lookup(name).WriteTo(file, 1) != nil || file.Close() != nil {
			os.Exit(1)
		}
	}
}
