package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/peterh/liner"
	"golang.org/x/term"
)

// editor reads messages with line editing and history. It holds the terminal only while it reads,
// so a process that is killed during a reply leaves the terminal as it found it.
type editor struct {
	lines             *liner.State
	ordinary, editing func()
}

// terminalMode returns a function that brings back the terminal's present mode, as far as it can.
func terminalMode() func() {
	fd := int(os.Stdin.Fd())
	mode, err := term.GetState(fd)
	return func() {
		if err == nil {
			_ = term.Restore(fd, mode)
		}
	}
}

func newEditor() *editor {
	e := &editor{ordinary: terminalMode()}
	e.lines = liner.NewLiner()
	e.editing = terminalMode()
	e.lines.SetCtrlCAborts(true)
	e.lines.SetMultiLineMode(true)
	return e
}

func (e *editor) message() (string, error) {
	e.editing()
	defer e.ordinary()
	return lineReader(e.line).message()
}

func (e *editor) line(prompt string) (string, error) {
	line, err := e.lines.Prompt(prompt)
	if line != "" {
		e.lines.AppendHistory(line)
	}
	if errors.Is(err, io.EOF) {
		fmt.Println() // or the shell's prompt would follow ours
	}
	return line, err
}

func (e *editor) close() { _ = e.lines.Close() } // nothing more can be done for the terminal

// exitOnTermination makes SIGTERM end a chat, where Ctrl-C only ends a reply.
func exitOnTermination() {
	restore, terminated := terminalMode(), make(chan os.Signal, 1)
	signal.Notify(terminated, syscall.SIGTERM)
	go func() {
		<-terminated
		restore()
		fail(context.Canceled)
	}()
}
