name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  check:
    uses: ./.github/workflows/ci.yml

  packages:
    strategy:
      matrix:
        # The oldest system sets the oldest C library that the packages run on.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install
      - name: The tag names this version
        run: test "v$(cargo pkgid --package kelpie | sed 's/.*[#@]//')" = "$GITHUB_REF_NAME"
      - run: deploy/package
      - run: .ci/check-packages
      - name: Build the image, and try it
        run: |
          docker build --tag "kelpie:${GITHUB_REF_NAME#v}" --tag kelpie .
          docker run --detach --name kelpie --env KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:19092 \
            --volume data:/var/lib/kafka/data kelpie
          docker exec kelpie /opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:19092 --create --topic orders
          docker exec kelpie test -d /var/lib/kafka/data/orders-0
          docker stop kelpie
          test "$(docker wait kelpie)" = 0
          docker save --output image.tar kelpie
          gzip <image.tar >"target/dist/kelpie-${GITHUB_REF_NAME#v}-$(uname -m)-image.tar.gz"
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: target/dist/kelpie*

  draft:
    needs: [check, packages]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum kelpie* >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --draft --verify-tag --notes 'See CHANGELOG.md.' kelpie* SHA256SUMS
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
