# shellcheck shell=bash disable=SC2034
# Features in combination. The same lines run on soft0, on the fake adapter and on Soft-RoCE.

# Each sends 40 messages.
counted_combinations=(
  ib_{send,write,read,atomic}_bw' --verify '{-e,'--buffer-size 1M','--rate_limit 2000 --rate_units p'}
  ib_{send,write,read,atomic}_lat' --'{verify,'load 500'}' --buffer-size 1M'
  ib_{send,read,atomic}_lat' --'{verify,'load 500'}' -e'
  'ib_write_lat --write_with_imm --'{verify,'load 500'}' -e --recv_post_list 4'
  ib_send_{bw,lat}' --verify --recv_post_list 4' 'ib_send_lat --load 500 --recv_post_list 4'
  ib_{send,write,read,atomic}_lat' --verify --latency_gap 50'
  ib_{send,write,read,atomic}_{lat,bw}' --data_validation'
  'ib_send_lat --threads 2'
)
timestamp_combinations=('ib_send_lat --timestamps adapter '{-e,'--buffer-size 1M','--recv_post_list 4'})
endless_combinations=(ib_{send,write}_{bw,lat}' --verify' 'ib_read_lat --load 500' 'ib_read_bw --interval 0.05')
