// Package qr draws a text as a QR code.
package qr

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/png"
	"sync"

	encoder "github.com/piglig/go-qr"
)

const (
	margin     = 4 // the white border that scanners need, in modules
	moduleSize = 6 // in pixels
)

var writer = png.Encoder{CompressionLevel: png.BestSpeed, BufferPool: new(buffers)}

// PNG returns a picture that a scanner reads as exactly the text. It is black on white, with its own border.
func PNG(text string) ([]byte, error) {
	modules, err := encoder.EncodeText(text, encoder.Medium)
	if err != nil {
		return nil, fmt.Errorf("encode a QR code: %w", err)
	}
	side := (modules.Size() + 2*margin) * moduleSize
	picture := image.NewPaletted(image.Rect(0, 0, side, side), color.Palette{color.White, color.Black})
	for row := range modules.Size() {
		for column := range modules.Size() {
			if modules.Module(column, row) {
				blacken(picture, (margin+column)*moduleSize, (margin+row)*moduleSize)
			}
		}
	}
	var file bytes.Buffer
	if err := writer.Encode(&file, picture); err != nil {
		return nil, fmt.Errorf("write a QR code: %w", err)
	}
	return file.Bytes(), nil
}

func blacken(picture *image.Paletted, left, top int) {
	for y := range moduleSize {
		for x := range moduleSize {
			picture.SetColorIndex(left+x, top+y, 1)
		}
	}
}

// buffers lets pictures share compressors, each of which takes a megabyte.
type buffers struct{ pool sync.Pool }

func (b *buffers) Get() *png.EncoderBuffer {
	buffer, _ := b.pool.Get().(*png.EncoderBuffer) // for nil, the encoder makes one
	return buffer
}

func (b *buffers) Put(buffer *png.EncoderBuffer) { b.pool.Put(buffer) }
