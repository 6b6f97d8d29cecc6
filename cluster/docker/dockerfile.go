package docker

import (
	"archive/tar"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/moby/go-archive"
	"github.com/moby/moby/client"
	"github.com/moby/patternmatcher/ignorefile"
	"github.com/testcontainers/testcontainers-go"
)

// buildDockerfile builds a user's image, and returns its name. It builds every
// time and leaves the caching to the engine, which alone knows whether a base
// image has changed: a stale image would give a verdict on the wrong code.
func (e *Engine) buildDockerfile(ctx context.Context, dockerfile, dir string) (string, error) {
	text, err := os.ReadFile(dockerfile)
	if err != nil {
		return "", err
	}
	options, err := credentialsFor(dockerfile)
	if err != nil {
		return "", err
	}
	// The Dockerfile travels under a name of its own, since it may be ignored,
	// a link, or outside the context. The engine deletes it because it is ignored.
	options.Dockerfile = ".nemesis.Dockerfile"
	files, err := contextOf(dockerfile, dir)
	if err != nil {
		return "", err
	}
	defer files.Close()
	files = archive.ReplaceFileTarWrapper(files, map[string]archive.TarModifierFunc{
		options.Dockerfile: fileOf(text),
		".dockerignore":    fileOf([]byte(options.Dockerfile + "\n.dockerignore\n")),
	})
	defer files.Close()
	options.Context = files

	sum := sha256.Sum256([]byte(place() + "\x00" + dockerfile + "\x00" + dir))
	ref := fmt.Sprintf("%s:%x", e.repository(buildKind), sum[:12])
	err = e.build(ctx, ref, buildKind, options)
	if says(err, "BuildKit") || says(err, "parse error") {
		err = fmt.Errorf("%w\nIf the Dockerfile needs BuildKit, build it with \"docker build\" and name the image instead", err)
	}
	return ref, err
}

// credentialsFor returns build options with the user's credentials for a Dockerfile's base images.
func credentialsFor(dockerfile string) (client.ImageBuildOptions, error) {
	request := testcontainers.ContainerRequest{FromDockerfile: testcontainers.FromDockerfile{
		Context: filepath.Dir(dockerfile), Dockerfile: filepath.Base(dockerfile), KeepImage: true,
	}}
	options, err := request.BuildOptions()
	if unused, ok := options.Context.(io.Closer); ok {
		_ = unused.Close()
	}
	return client.ImageBuildOptions{AuthConfigs: options.AuthConfigs}, err
}

// contextOf streams a folder as a build context, less what is to be ignored.
func contextOf(dockerfile, dir string) (io.ReadCloser, error) {
	dir, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return nil, err
	}
	// Every run adds to its output folder, which would make every run rebuild.
	ignored := []string{"**/nemesis-runs"}
	for _, name := range []string{dockerfile + ".dockerignore", filepath.Join(dir, ".dockerignore")} {
		file, err := os.Open(name)
		if errors.Is(err, fs.ErrNotExist) {
			continue
		}
		if err != nil {
			return nil, err
		}
		patterns, err := ignorefile.ReadAll(file)
		_ = file.Close()
		if err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
		ignored = append(ignored, patterns...)
		break
	}
	return archive.TarWithOptions(dir, &archive.TarOptions{ExcludePatterns: ignored, ChownOpts: &archive.ChownOpts{}})
}

func fileOf(content []byte) archive.TarModifierFunc {
	return func(name string, _ *tar.Header, _ io.Reader) (*tar.Header, []byte, error) {
		return &tar.Header{Typeflag: tar.TypeReg, Name: name, Mode: 0o644}, content, nil
	}
}
