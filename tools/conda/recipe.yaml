# For rattler-build. The two variants have one name, so an environment can hold only one of them:
# ask for `opsmith=*=cpu*` or `opsmith=*=cuda*`. tools/check/conda builds and tests it.
context:
  version: "0.1.0"
  number: 0

package:
  name: opsmith
  version: ${{ version }}

source:
  path: ../..

build:
  number: ${{ number }}
  string: ${{ device }}_py${{ python | version_to_buildstring }}_h${{ hash }}_${{ number }}
  skip: not linux
  variant:
    # Where there is a driver, the solver takes the variant that can use it.
    down_prioritize_variant: ${{ 1 if device == "cpu" else 0 }}
  script:
    # conda's flags would override the -O3 that the kernels are tuned for.
    - export CPPFLAGS="$CPPFLAGS -O3"
    # Meson would build for the Python that runs it.
    - printf "[binaries]\npython = '%s'\n" "$PYTHON" > python.ini
    - >-
      meson setup build $MESON_ARGS --native-file python.ini
      -Dcuda=${{ "enabled" if device == "cuda" else "disabled" }}
    - meson compile -C build -j $CPU_COUNT
    - meson install -C build --strip

requirements:
  build:
    - ${{ compiler('cxx') }}
    - ${{ stdlib('c') }}
    - meson >=1.3
    - ninja
    - pkg-config
    - if: device == "cuda"
      then: ${{ compiler('cuda') }}
  host:
    - python
    - jinja2 >=3.1,<3.2
    - pyyaml >=6
    - nanobind >=2.12
    - dlpack
    - libhwy >=1.0.3
    - openblas * *openmp*
    - libgomp
    - if: device == "cuda"
      then:
        - cuda-version ${{ cuda_compiler_version }}.*
        - cuda-cudart-dev
        - libcublas-dev
        - libcusolver-dev
        - cudnn >=9
  run:
    - python
    - jinja2 >=3.1,<3.2
    - pyyaml >=6
    - numpy >=2.3
    - ninja >=1.11
    - dlpack
    - libopenblas * *openmp*
    - if: device == "cuda"
      then: __cuda

tests:
  - python:
      imports: [opsmith, opsmith.sysconfig]
      pip_check: false
  - requirements:
      run:
        - ${{ compiler('cxx') }}
    files:
      source: [examples/library/]
    script:
      - >-
        opsmith config --info | grep -x 'is_cuda_build: ${{ "True" if device == "cuda" else "False" }}'
      - opsmith build examples/library/ops.yaml examples/library/blur.cpp -o out
      - python examples/library/main.py out/libdemo.so

about:
  summary: "A code-generating operator dispatcher: from one YAML entry to a tuned tensor op"
  license: Apache-2.0
  license_file:
    - LICENSE
    - dependencies/licenses/nanobind.txt
    - dependencies/licenses/robin-map.txt
