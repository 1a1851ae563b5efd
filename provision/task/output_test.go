package task

import (
	"context"
	"strings"
	"testing"

	"dodo/store/util/expect"
)

func TestAFollowerGetsEachLineOfOutputOnceUpToTheLimit(t *testing.T) {
	gate := make(chan struct{})
	r := newRig(t, 0, map[string]behaviour{"build": func(_ context.Context, run *Run, _ int) error {
		run.Print("first")
		<-gate
		for range maxOutput / maxOutputLine {
			run.Print(strings.Repeat("x", 2*maxOutputLine))
		}
		return nil
	}})
	id := r.submit(step("build"))
	newOutput := r.OutputReader(id)
	var lines []string
	r.until(id, func(Job) bool {
		lines = append(lines, newOutput()...)
		return len(lines) > 0
	})
	expect.Equal(t, "the lines so far", lines, []string{"first"})

	close(gate)
	r.await(id, Done)
	lines = newOutput()
	expect.Equal(t, "a long line's start", lines[0][:3], "xxx")
	expect.Contains(t, lines[len(lines)-1], "the rest is left out, as a job keeps 4 MiB")
	if size := len(strings.Join(lines, "")); size > maxOutput || len(newOutput()) > 0 {
		t.Errorf("got %d bytes, or some twice", size)
	}
}

func TestATaskThatYieldsEndsForANewerOneAlthoughItMakesProgress(t *testing.T) {
	r := newRig(t, 0, map[string]behaviour{"old": blockedBy(nil)})
	claim := Claim{Key: "build", Supersede: true, Yields: true}
	old := r.submit(step("old").Claiming(claim))
	r.await(old, Running)
	r.await(r.submit(step("new").Claiming(claim)), Done)
	expect.Equal(t, "the error", r.await(old, Canceled).Error, "superseded by job 2")
}

func TestAnUrgentTaskEndsOnlyOneThatYields(t *testing.T) {
	gate := make(chan struct{})
	r := newRig(t, 0, map[string]behaviour{"backup": blockedBy(nil), "update": blockedBy(gate)})
	backup := r.submit(step("backup").Claiming(Claim{Key: "app", Yields: true}))
	r.await(backup, Running)
	r.await(r.submit(step("wake").Claiming(Claim{Key: "app", Urgent: true})), Done)
	r.await(backup, Canceled)

	update := r.submit(step("update").Claiming(Claim{Key: "app"}))
	r.await(update, Running)
	wake := r.submit(step("wake").Claiming(Claim{Key: "app", Urgent: true}))
	close(gate)
	r.await(update, Done)
	r.await(wake, Done)
}
