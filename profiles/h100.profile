allocsim-profile 1
# Driver 580.178.04, Linux 6.18 in a virtual machine on an Intel Xeon.
# wipe_gib is the steady pace of `direct` on the CuPy and JAX samples. Each copy includes some
# 50 microseconds for waking the GPU.
name NVIDIA H100 80GB HBM3
total 85017493504
page_size 2MiB

# Microseconds for one call.
fixed reserve=38.67 unreserve=20.34 synchronize=0.60 fence_record=1.13 fence_query=0.42 first_call=190.69 wipe_gib=2520
cost 0 alloc=3.13 free=2.63 create=0.00 map=0.00 unmap=0.00 release=0.00 copy=58.55
cost 2MiB alloc=59.23 free=46.85 create=14.39 map=36.81 unmap=22.35 release=14.94 copy=67.60
cost 4MiB alloc=57.33 free=48.01 create=13.76 map=36.14 unmap=21.85 release=16.31 copy=88.25
cost 8MiB alloc=55.75 free=49.67 create=13.77 map=37.64 unmap=22.24 release=18.44 copy=83.30
cost 20MiB alloc=66.74 free=62.33 create=14.75 map=39.77 unmap=23.01 release=23.16 copy=92.09
cost 32MiB alloc=65.84 free=68.68 create=14.90 map=41.31 unmap=23.68 release=28.49 copy=102.68
cost 64MiB alloc=68.54 free=80.39 create=15.23 map=42.07 unmap=22.01 release=41.41 copy=115.02
cost 256MiB alloc=98.11 free=161.85 create=18.30 map=60.80 unmap=26.38 release=116.37 copy=245.88
cost 1GiB alloc=176.09 free=450.45 create=31.51 map=108.29 unmap=44.36 release=392.24 copy=778.00
cost 4GiB alloc=331.49 free=2089.26 create=55.32 map=240.50 unmap=70.68 release=1623.01 copy=2904.25
cost 16GiB alloc=862.77 free=9136.25 create=178.55 map=654.48 unmap=191.82 release=9234.24 copy=11406.92
