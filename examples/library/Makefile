# Builds the example with plain compiler lines.
COMPILE = $(CXX) -std=c++20 -O2 -Ibuild $(shell opsmith config --cflags) $(CXXFLAGS)
LIBS = $(shell opsmith config --libs)

build/main: main.cpp build/libdemo.so
	$(COMPILE) main.cpp -o $@ -Lbuild -ldemo -Wl,-rpath,'$$ORIGIN' $(LIBS)

build/libdemo.so: ops.yaml blur.cpp window.h
	opsmith gen ops.yaml -o build
	$(COMPILE) -shared -fPIC -fvisibility=hidden -o $@ \
	  build/library.cpp build/ops_0.cpp build/cpu_0.cpp blur.cpp $(LIBS)
