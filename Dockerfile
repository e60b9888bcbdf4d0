FROM golang:1.26-trixie AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -o /out/bin/ \
        -ldflags "-s -w -X doorbuster/internal/kit/buildinfo.version=${VERSION}" ./cmd/... \
    && mkdir /out/data

FROM gcr.io/distroless/static-debian13:nonroot
COPY --from=build /out/bin/ /usr/local/bin/
# A volume that is mounted here takes on the folder's owner.
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV DOORBUSTER_HTTP_ADDR=0.0.0.0:8080
EXPOSE 8080
CMD ["api"]
