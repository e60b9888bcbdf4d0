package main

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"errors"
	"maps"
	"os"
	"slices"
)

// pack returns a gzipped tar with the files, by their names, in one folder. It records no owner
// or time, so the same source gives the same checksum.
func pack(folder string, files map[string]string) ([]byte, error) {
	var packed bytes.Buffer
	zipper := gzip.NewWriter(&packed)
	archive := tar.NewWriter(zipper)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := add(archive, folder+"/"+name, files[name]); err != nil {
			return nil, err
		}
	}
	err := errors.Join(archive.Close(), zipper.Close())
	return packed.Bytes(), err
}

func add(archive *tar.Writer, name, file string) error {
	info, err := os.Stat(file)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	header := &tar.Header{Name: name, Size: int64(len(content)), Mode: 0o644}
	if info.Mode()&0o100 != 0 {
		header.Mode = 0o755
	}
	if err := archive.WriteHeader(header); err != nil {
		return err
	}
	_, err = archive.Write(content)
	return err
}
