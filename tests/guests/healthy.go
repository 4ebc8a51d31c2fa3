// Collects garbage while goroutines spin, which the runtime can stop only with signals.
package main

import (
	"runtime"
	"sync/atomic"
)

var turns uint32

func main() {
	runtime.GOMAXPROCS(4)
	for i := 0; i < 3; i++ {
		go func() {
			for {
				atomic.AddUint32(&turns, 1)
			}
		}()
	}
	for i := 0; i < 2; i++ {
		runtime.GC()
	}
}
