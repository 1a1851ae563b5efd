package task

import (
	"fmt"
	"slices"
	"time"

	"dodo/store"
	"dodo/store/util/text"
)

const (
	// maxOutput bounds what a job keeps of its programs' output. A line counts for its text and lineCost.
	maxOutput     = 4 << 20
	lineCost      = 100
	maxOutputLine = 2000
)

// Print adds a line that a program has printed to the job's log, where followers see it.
func (r *Run) Print(line string) {
	x := r.x
	x.engine.mu.Lock()
	defer x.engine.mu.Unlock()
	if x.printed > maxOutput {
		return
	}
	line = text.Shorten(line, maxOutputLine)
	if x.printed += len(line) + lineCost; x.printed > maxOutput {
		line = fmt.Sprintf("(the rest is left out, as a job keeps %s of output)", text.Size(maxOutput))
	}
	x.logs = append(x.logs, LogLine{Time: time.Now().UTC(), Task: r.task.Title, Text: line, Output: true})
	x.engine.writer.add(x, false)
}

func isOutput(line LogLine) bool { return line.Output }

// OutputReader returns a function that gives what a job has printed since it was last called. A job that has ended has
// no more to come.
func (e *Engine) OutputReader(id string) func() []string {
	var last string
	return func() (lines []string) {
		_ = e.store.View(func(tx *store.Tx) error { // a store that fails is the job's to report
			var chunks [][]LogLine
			seen := last
			for name, chunk := range logs.Backward(tx, store.Key(key(id), "")) {
				if name <= seen {
					break
				}
				chunks, last = append(chunks, chunk), max(last, name)
			}
			for _, chunk := range slices.Backward(chunks) {
				for _, line := range chunk {
					if line.Output {
						lines = append(lines, line.Text)
					}
				}
			}
			return nil
		})
		return lines
	}
}
