# A stand-in for DVM. Traps: it builds in its sources, with a bare python and a bare g++.
libdvm.a: dvm.cpp
	python -c pass
	g++ -fPIC -c dvm.cpp -o dvm.o
	ar rcD $@ dvm.o
