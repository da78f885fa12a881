allocsim-profile 1
# Driver 580.178.04, Linux 6.18 in a virtual machine on an Intel Xeon.
name NVIDIA H200
total 150109880320
page_size 2MiB

# Microseconds for one call.
fixed reserve=27.67 unreserve=12.29 synchronize=0.60 fence_record=1.22 fence_query=0.43 first_call=129.33 wipe_gib=2487.19
cost 0 alloc=3.37 free=3.19 create=0.00 map=0.00 unmap=0.00 release=0.00 copy=12.73
cost 2MiB alloc=64.19 free=55.98 create=16.01 map=47.06 unmap=34.11 release=17.17 copy=13.95
cost 4MiB alloc=61.59 free=53.55 create=15.18 map=45.47 unmap=30.54 release=17.80 copy=17.09
cost 8MiB alloc=63.35 free=59.02 create=15.87 map=48.08 unmap=32.03 release=22.49 copy=16.67
cost 20MiB alloc=71.29 free=74.35 create=16.77 map=49.02 unmap=34.92 release=30.56 copy=24.11
cost 32MiB alloc=68.78 free=82.96 create=16.87 map=49.86 unmap=33.36 release=39.19 copy=30.74
cost 64MiB alloc=78.09 free=100.77 create=16.51 map=51.45 unmap=31.51 release=54.16 copy=46.07
cost 256MiB alloc=105.21 free=206.47 create=23.87 map=72.64 unmap=36.84 release=147.92 copy=139.49
cost 1GiB alloc=174.96 free=635.84 create=37.13 map=133.96 unmap=50.02 release=536.26 copy=523.47
cost 4GiB alloc=341.41 free=2453.52 create=102.20 map=289.95 unmap=87.91 release=2379.82 copy=2034.74
cost 16GiB alloc=962.82 free=11414.37 create=197.67 map=705.40 unmap=192.21 release=9408.77 copy=8051.28
cost 32GiB alloc=1381.90 free=21220.99 create=398.15 map=1452.91 unmap=350.82 release=19969.60 copy=16025.42
