package web

import (
	"fmt"
	"path"
	"strings"
	"sync"

	esbuild "github.com/evanw/esbuild/pkg/api"

	"doorbuster/sdk"
)

// Modules import each other by their URLs. These are the folders of those URLs, with any version.
const (
	sdkFolder   = "/sdk/"
	assetFolder = assetPrefix + "version/"
)

// bundled returns a function that, on its first use, joins a script or a style sheet with all that it imports.
// A visit then costs one request for it, however many files its source has.
func bundled(entry string) func() *file {
	return sync.OnceValue(func() *file {
		built := esbuild.Build(esbuild.BuildOptions{
			EntryPoints: []string{entry}, Bundle: true, Format: esbuild.FormatESModule, Charset: esbuild.CharsetUTF8,
			MinifyWhitespace: true, LineLimit: 200,
			Plugins: []esbuild.Plugin{{Name: "embedded", Setup: readEmbedded}},
		})
		if len(built.Errors) > 0 { // the sources are embedded, and a test joins each
			panic(fmt.Sprintf("bundle %s: %s", entry, built.Errors[0].Text))
		}
		return newFile(built.OutputFiles[0].Contents)
	})
}

// readEmbedded makes esbuild read the embedded files, and never the disk.
func readEmbedded(build esbuild.PluginBuild) {
	build.OnResolve(esbuild.OnResolveOptions{Filter: "."}, func(in esbuild.OnResolveArgs) (esbuild.OnResolveResult, error) {
		return esbuild.OnResolveResult{Path: path.Join("/", path.Dir(in.Importer), in.Path), Namespace: "embedded"}, nil
	})
	build.OnLoad(esbuild.OnLoadOptions{Filter: "."}, func(in esbuild.OnLoadArgs) (esbuild.OnLoadResult, error) {
		loader := esbuild.LoaderJS
		if path.Ext(in.Path) == ".css" {
			loader = esbuild.LoaderCSS
		}
		source, err := sourceAt(in.Path)
		return esbuild.OnLoadResult{Contents: new(string(source)), Loader: loader}, err
	})
}

func sourceAt(url string) ([]byte, error) {
	if name, found := strings.CutPrefix(url, sdkFolder); found {
		return sdk.Files.ReadFile(name)
	}
	name := "assets/" + strings.TrimPrefix(url, assetFolder)
	if name == statusesModule {
		return statusesScript, nil
	}
	return assetFiles.ReadFile(name)
}
