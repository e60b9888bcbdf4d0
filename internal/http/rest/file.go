package rest

import (
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"doorbuster/internal/admin"
	"doorbuster/internal/coupon/code"
	"doorbuster/internal/coupon/codefile"
	"doorbuster/internal/kit/problem"
)

var errCutOff = problem.New(problem.Invalid, "the body was cut off or stalled, and nothing was stored; send it again")

var uploadParameters = []string{"online", "dry_run", "column", "header", "encoding", "accept", "keep", "expires_column", "time_zone", "date_order", "balance_column", "ref"}

func fileBody(description string) *huma.RequestBody {
	file := &huma.Schema{Type: huma.TypeString, Format: "binary"}
	return &huma.RequestBody{Description: description, Required: true, Content: map[string]*huma.MediaType{
		"application/octet-stream": {Schema: file},
		"multipart/form-data":      {Schema: &huma.Schema{Type: huma.TypeObject, Properties: map[string]*huma.Schema{"file": file}}},
	}}
}

// FileInput is what every upload takes.
type FileInput struct {
	DryRun   bool     `query:"dry_run" doc:"Report, and store nothing."`
	Column   string   `query:"column" doc:"The column with the codes or user ids: its header, or its position from 1."`
	Header   string   `query:"header" doc:"true or false: whether the file has a header."`
	Encoding string   `query:"encoding" doc:"Of a text without a byte order mark, like windows-1252; by default UTF-8."`
	Accept   []string `query:"accept" enum:"apostrophes,date_like,decimals,empty_cells,hidden_rows,look_alike,pin_lengths,rounded,run_together,split_number,stray_text,thousands,zeros_dropped" doc:"The codes of refusals that are to be warnings, since the file is right as it is."`
}

var headerValues = map[string]*bool{"": nil, "true": new(true), "yes": new(true), "1": new(true), "false": new(false), "no": new(false), "0": new(false)}

// upload returns the request's file, and how to read it.
func (x *exchange) upload(in FileInput) (admin.File, error) {
	header, known := headerValues[strings.ToLower(in.Header)]
	if !known {
		return admin.File{}, problem.New(problem.Invalid, "{?header=} must be true or false, not %.40q.", in.Header)
	}
	body, err := x.file()
	options := codefile.Options{Column: code.Clean(in.Column), Header: header, Accept: strings.Split(x.listed("accept"), ",")}
	return admin.File{Options: options, Body: body, Encoding: in.Encoding, DryRun: in.DryRun}, err
}

// listed returns all values of a query parameter, with commas between them. huma would take only the first.
func (x *exchange) listed(name string) string { return strings.Join(x.r.URL.Query()[name], ",") }

// file streams the file that a request carries: its body, or the one file of a form.
func (x *exchange) file() (io.Reader, error) {
	if x.r.ContentLength > fileLimit.bytes {
		return nil, fileLimit.refusal
	}
	x.r.Body = &patientBody{ReadCloser: x.limitedBody(fileLimit), control: http.NewResponseController(x.w)}
	form, err := x.r.MultipartReader()
	if err != nil {
		return x.r.Body, nil //nolint:nilerr // it is no form, so the body is the file
	}
	part, err := nextFile(form)
	if errors.Is(err, io.EOF) {
		return nil, problem.New(problem.Invalid, "the form holds no file; send it like curl -F file=@codes.csv")
	}
	return &formFile{part: part, form: form}, err
}

// fileName returns the name that a form, or else Content-Disposition, gives the request's file.
func (x *exchange) fileName(file io.Reader) string {
	const most = 200
	_, disposition, _ := mime.ParseMediaType(x.r.Header.Get("Content-Disposition")) // without one there is no name
	name := disposition["filename"]
	if inForm, ok := file.(*formFile); ok {
		name = inForm.part.FileName()
	}
	return fmt.Sprintf("%.*s", most, strings.ToValidUTF8(strings.ReplaceAll(name, "\x00", ""), "?"))
}

// patientBody lets a transfer take as long as it keeps moving.
type patientBody struct {
	io.ReadCloser
	control *http.ResponseController
	ended   bool
}

func (b *patientBody) Read(p []byte) (int, error) {
	if b.ended { // a deadline set now would cancel the request while it is being worked on
		return 0, io.EOF
	}
	deadline := time.Now().Add(stallTimeout)
	_ = b.control.SetReadDeadline(deadline)  // the server's own then applies
	_ = b.control.SetWriteDeadline(deadline) // the first read may send 100 Continue
	n, err := b.ReadCloser.Read(p)
	b.ended = errors.Is(err, io.EOF)
	if err != nil && !b.ended && !errors.Is(err, fileLimit.refusal) {
		return n, errCutOff
	}
	return n, err
}

// formFile ends with an error if another file follows it, which would be lost.
type formFile struct {
	part *multipart.Part
	form *multipart.Reader
	end  error
}

func (f *formFile) Read(p []byte) (n int, err error) {
	if f.end != nil {
		return 0, f.end
	}
	n, err = f.part.Read(p)
	switch {
	case errors.Is(err, io.EOF):
		_, f.end = nextFile(f.form)
		if f.end == nil {
			f.end = problem.New(problem.Invalid, "the form holds several files; send one a request")
		}
	case err != nil:
		f.end = formProblem(err)
	}
	return n, f.end
}

func nextFile(form *multipart.Reader) (*multipart.Part, error) {
	for {
		part, err := form.NextPart()
		switch {
		case err == io.EOF: // a wrapped EOF means that the form was cut off
			return nil, io.EOF
		case err != nil:
			return nil, formProblem(err)
		case part.FileName() != "" || part.FormName() == "file" || part.FormName() == "codes":
			return part, nil
		case slices.Contains(uploadParameters, part.FormName()):
			return nil, problem.New(problem.Invalid, "%s belongs in the URL, as %s, not in the form", part.FormName(), problem.Param(part.FormName(), ""))
		}
	}
}

func formProblem(err error) error {
	if problem.ReasonOf(err) != "" {
		return err
	}
	return problem.New(problem.Invalid, "the multipart form is malformed or cut off, and nothing was stored")
}
