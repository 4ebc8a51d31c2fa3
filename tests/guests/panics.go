// Dies in the way that its argument names, and prints its own stack first.
package main

import (
	"os"
	"runtime/debug"
	"sync"
)

var nowhere *int
var count int

//go:noinline
func store() { *nowhere = 1 }

//go:noinline
func unlock() { new(sync.Mutex).Unlock() }

//go:noinline
func descend(depth int) int {
	var room [200]int
	room[depth%len(room)] = depth
	return descend(depth+1) + room[count]
}

//go:noinline
func die(way string) {
	switch way {
	case "panic":
		panic("as asked")
	case "fault":
		defer unlock()
		store()
	case "unlock":
		unlock()
	case "overflow":
		debug.SetMaxStack(20000)
		descend(0)
	}
	count++
}

func main() {
	debug.SetTraceback("crash")
	die(os.Args[1])
	count++
}
