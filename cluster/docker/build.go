package docker

import (
	"archive/tar"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/moby/moby/client"
	"github.com/testcontainers/testcontainers-go"

	"github.com/nemesis/nemesis/internal/tail"
)

// build makes an image from the context that write produces. A failure comes with the end of the build's output.
func (e *Engine) build(ctx context.Context, ref, kind string, options client.ImageBuildOptions, write func(io.Writer) error) error {
	reader, writer := io.Pipe()
	written := make(chan error, 1)
	go func() {
		err := write(writer)
		writer.CloseWithError(err)
		written <- err
	}()
	options.Context, options.Tags, options.Labels = reader, []string{ref}, map[string]string{e.label(imageLabel): kind}
	options.Remove, options.ForceRemove = true, true

	output := newTail()
	request := &testcontainers.ContainerRequest{FromDockerfile: testcontainers.FromDockerfile{BuildLogWriter: output}}
	_, err := e.provider.BuildImage(ctx, &streamedBuild{ContainerRequest: request, options: options})
	_ = reader.Close()
	if writeErr := <-written; writeErr != nil && !errors.Is(writeErr, io.ErrClosedPipe) {
		return writeErr
	}
	if err != nil {
		return explain(err, output)
	}
	return nil
}

func writeText(out *tar.Writer, name, content string) error {
	err := out.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(content))})
	_, writeErr := io.WriteString(out, content)
	return cmp.Or(err, writeErr)
}

// writeFile archives a file of this machine. It fills in the header's size.
func writeFile(out *tar.Writer, header *tar.Header, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	header.Size = info.Size()
	if err := out.WriteHeader(header); err != nil {
		return err
	}
	// A file that grows meanwhile, such as this run's redirected output, is taken as it was.
	if _, err := io.CopyN(out, file, header.Size); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// streamedBuild gives testcontainers a context that is never held in memory or on disk.
type streamedBuild struct {
	*testcontainers.ContainerRequest
	options client.ImageBuildOptions
	sent    bool
}

// BuildOptions refuses a second try: the stream is spent, and testcontainers
// would retry for a quarter of an hour against an engine that is gone.
func (b *streamedBuild) BuildOptions() (client.ImageBuildOptions, error) {
	if b.sent {
		return b.options, errors.New("the context could not be sent to the Docker engine")
	}
	b.sent = true
	return b.options, nil
}

func newTail() *tail.Writer { return &tail.Writer{Keep: 4096} }

// explain adds the last output to an error.
func explain(err error, output *tail.Writer) error {
	if text := output.String(); text != "" {
		return fmt.Errorf("%w\n%s", err, text)
	}
	return err
}
