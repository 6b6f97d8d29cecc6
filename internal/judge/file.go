package judge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/nemesis/nemesis/history"
	"github.com/nemesis/nemesis/internal/memory"
	"github.com/nemesis/nemesis/internal/store"
	"github.com/nemesis/nemesis/linearizability"
	"github.com/nemesis/nemesis/reports"
	"github.com/nemesis/nemesis/verdict"
)

// Options say how to judge a saved history. The zero value writes nothing.
type Options struct {
	// A run is judged by all of its workload's checks, unless these give a model or an initial value.
	Linearizability linearizability.Options
	// Workload, if set, is the workload that the history is of.
	Workload string
	// Consistency, if set, are the models that the history is held to.
	Consistency []string
	// Out is a folder in which the history gets a folder of its own, with a report.
	Out string
}

// historyFiles are where a run's folder has its history: ours, then Jepsen's and Maelstrom's.
var historyFiles = []string{store.HistoryFile, "history.edn", "history.json", "history.txt", "jepsen.log"}

// File judges the history in a file or in a run's folder. Input that cannot
// be read gives a result with the verdict Error. The error says that the
// report could not be written, and the result is good even then.
func File(ctx context.Context, path string, o Options) (store.Result, error) {
	f, err := openHistory(path)
	if err != nil {
		return unreadable(path, err), nil
	}
	defer f.Close()
	return Reader(ctx, f, path, o)
}

func openHistory(path string) (*os.File, error) {
	if info, err := os.Stat(path); err != nil || !info.IsDir() {
		return os.Open(path)
	}
	for _, name := range historyFiles {
		if f, err := os.Open(filepath.Join(path, name)); !errors.Is(err, fs.ErrNotExist) {
			return f, err
		}
	}
	return nil, fmt.Errorf("the folder has no %s or history.edn: name one run's folder, or a file", store.HistoryFile)
}

// Reader is File for a history that is read from r.
func Reader(ctx context.Context, r io.Reader, name string, o Options) (store.Result, error) {
	if o.Out == "" {
		result, _ := readAndJudge(ctx, r, name, o)
		return result, nil
	}
	dir, err := store.NewFolder(o.Out, filepath.Base(name))
	var saved *os.File
	if err == nil {
		saved, err = os.Create(filepath.Join(dir, store.HistoryFile))
	}
	if err != nil {
		result, _ := readAndJudge(ctx, r, name, o)
		return result, err
	}
	// The copy is byte for byte, whatever its format, so that the evidence's line numbers hold in it.
	result, h := readAndJudge(ctx, io.TeeReader(r, saved), name, o)
	result.Report = filepath.Join(dir, store.HTMLFile)
	if err := errors.Join(saved.Close(), reports.Save(dir, result, h)); err != nil {
		result.Report = ""
		return result, err
	}
	return result, nil
}

func readAndJudge(ctx context.Context, r io.Reader, name string, o Options) (store.Result, *history.History) {
	h, err := parseUntil(ctx, r, name)
	if err == nil {
		err = memory.Need(workingMemory(h))
	}
	if err != nil {
		result := unreadable(name, err)
		if ctx.Err() != nil {
			result.Verdict, result.Checks[0].Verdict = verdict.Inconclusive, verdict.Inconclusive
		}
		return result, nil
	}
	result, err := judgeRead(ctx, h, o)
	if err != nil {
		return unreadable(name, err), h
	}
	result.Verdict = verdict.Of(result.Checks)
	result.File, result.Untimed, result.RunInfo = name, h.Untimed, nil
	return result, h
}

// workingMemory is about the most that judging and reporting take beside the history, searches apart.
func workingMemory(h *history.History) int64 {
	const perEntry, perByteRead = 300, 3
	n := perEntry * int64(len(h.Ops)+len(h.Observations))
	for i := range h.Ops {
		if output := h.Ops[i].Output; output.IsArray() {
			n += perByteRead * int64(len(output))
		}
	}
	return n
}

// parseUntil gives up when ctx ends, since a read from a pipe may never return.
func parseUntil(ctx context.Context, r io.Reader, name string) (*history.History, error) {
	type parsed struct {
		h   *history.History
		err error
	}
	done := make(chan parsed, 1)
	go func() {
		h, err := history.Parse(r, name)
		done <- parsed{h, err}
	}()
	select {
	case p := <-done:
		return p.h, p.err
	case <-ctx.Done():
		return nil, errors.New("interrupted before the history was read")
	}
}

// unreadable is the result for input that could not be judged. Its summary leaves the name to File.
func unreadable(name string, err error) store.Result {
	summary := err.Error()
	if path, ok := errors.AsType[*fs.PathError](err); ok {
		summary = path.Err.Error()
	} else if parse, ok := errors.AsType[*history.ParseError](err); ok && parse.Line > 0 {
		summary = fmt.Sprintf("line %d: %v", parse.Line, parse.Err)
	} else if ok {
		summary = parse.Err.Error()
	}
	return store.Result{
		Format: store.Format, Verdict: verdict.Error, File: name,
		Checks: []verdict.Check{{Name: Unreadable, Verdict: verdict.Error, Summary: summary}},
	}
}

// Unreadable is the name of the only check of a history that could not be read.
const Unreadable = "history"
